# For Chrome DevTools' server, chrome-devtools-mcp.
name: chrome-devtools
servers: [chrome_devtools]
versions: [1.13.*]

tools:
  # "Next" is often the same call twice. A repeat runs, and a call whose reply was lost still blocks its twin.
  - match: { tool: '*' }
    window: 0s
    no_effect_if: matches(result.text, r'^Error. Element uid \S+ not found')

  - match:
      tool:
        - list_pages
        - list_console_messages
        - list_network_requests
        - get_console_message
        - get_network_request
        - get_css_styles
        - take_snapshot
        - take_screenshot
        - performance_analyze_insight
        - wait_for
    kind: read

  # Looking around and measuring.
  - match:
      tool:
        - select_page
        - close_page
        - hover
        - resize_page
        - emulate
        - lighthouse_audit
        - performance_start_trace
        - performance_stop_trace
        - screencast_start
        - screencast_stop
    kind: once
    reversible: true
  - match: { tool: [navigate_page, new_page] }
    kind: once
    reversible: not args.initScript and (args.url == None or matches(args.url, '(?i)^(https?://|about:blank$)'))
  # Reloading the answer to a form sends the form again.
  - match: { tool: navigate_page, if: args.type == 'reload' }
    summary: Reload the page{{ context.posted and ', which sends its form again' or '' }}
    context:
      posted:
        call:
          { tool: list_network_requests, args: { pageId: '{{ args.pageId }}', resourceTypes: [document] } }
        value: matches(result.text, r'(?m)^reqid=\S+ POST ')
        pin: true
    reversible: not args.initScript and not context.posted

  # The page says what a uid is. Only a verbose snapshot shows the text behind an aria-label.
  - match: { tool: click }
    kind: once
    summary: Click {{ context.label }} on {{ context.page }}
    context:
      page: &page
        call: &snapshot { tool: take_snapshot, args: { pageId: '{{ args.pageId }}', verbose: true } }
        value: capture(result.text, r'(?m)^uid=\S+ RootWebArea .*url="([^"]*)"')
        pin: true
      # A snapshot does not escape line breaks, so a page's text can pose as a uid's line. Then there are two.
      start:
        call: *snapshot
        pin: true
        value: >-
          len(split(result.text, ' uid=' + args.uid + ' ')) == 2
          and capture(result.text, '(?m)^ *uid=' + re_escape(args.uid) + ' ') or None
      # The uid's line and all that is under it, less uids and focus.
      element:
        call: *snapshot
        pin: true
        value: >-
          context.start and join('\n', list(
          capture(line, r'^(?: +uid=\S+ )?(.*)').replace(' focusable', '').replace(' focused', '')
          for line in split(capture(split(result.text, '\n' + context.start)[1],
          r'^.*(?:\n' + capture(context.start, '^ *') + ' +uid=.*)*'), '\n')))
      label:
        call: *snapshot
        value: >-
          capture(context.element or '', r'^(\w*(?: ?".*?")?)(?:\s|$)')
    refuse:
      - if: context.start == None
        reason: The uid does not name one element of the page as it is now. Call take_snapshot, and click a uid from it
    # A button runs only if its label and all its text are known to be harmless. A field, a tab or a link with an
    # address runs unless its words say otherwise. All else asks.
    reversible: >-
      (matches(context.element, r'^(button|link|menuitem) "[^\pL\pN]*[\pL\pN]')
      and all(matches(line, r'(?i)^\w*( ?"[^\pL\pN]*(next|previous|prev|back|go back|close|dismiss|search|menu|open menu|'
      + r'more|(show|load|read|see|view) (more|less|all|details)|expand|collapse|(next|previous) page|page \d+|sort|'
      + r'filters?)?[^\pL\pN]*")?( \w+(="[^"]*")?)*$') for line in split(context.element, '\n'))
      or matches(context.element, r'^((textbox|searchbox|combobox|spinbutton|tab|checkbox|radio)\b|'
      + r'link ".*" url="https?://[^"#]*(#[^"]+)?")'))
      and not matches(context.element, r'(?i)(^|[^a-z])(pay|buy|purchase|order|check.?out|subscribe|unsubscribe|donate|'
      + r'transfer|book|send|submit|post|publish|confirm|accept|agree|approve|merge|deploy|delete|remove|destroy|'
      + r'cancel|revoke|reset|(sign|log).?(out|up))([^a-z]|$)')

  # Text is typed key by key. A line break is Enter, and a space presses a button that has the focus.
  - match: { tool: [fill, fill_form] }
    kind: once
    summary: Fill in a form on {{ context.page }}
    context:
      page: *page
      fields:
        call: *snapshot
        value: >-
          list(capture(result.text, '(?m)^ *uid=' + re_escape(field.uid) + r' (\w*(?:.* multiline)?)')
          for field in (tool == 'fill' and [args] or args.elements) if matches(field.value, r'[\r\n]'))
    reversible: all(endswith(field or '', ' multiline') for field in context.fields)
  - match: { tool: [type_text, press_key] }
    kind: once
    summary: >-
      {{ tool == 'press_key' and 'Press ' + args.key or 'Type' }}{{ args.submitKey and ' and press ' + args.submitKey or '' }}
      in {{ context.focus or 'the page' }} on {{ context.page }}
    context:
      page: *page
      focus:
        call: *snapshot
        value: >-
          capture(result.text, r'(?m)^ +uid=\S+ (\w+(?: ".*?")?)(?: .*)? focused\b')
        pin: true
    reversible: >-
      matches((tool == 'press_key' and [args.key] or [args.submitKey or 'Tab'])[0],
      r'^(Shift\+)?(Tab|Escape|Backspace|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))$')
      and (tool == 'press_key' or startswith(context.focus, ['textbox', 'searchbox', 'combobox', 'spinbutton'])
      and not matches(args.text, r'[\r\n\t]'))

  # A script can do all that a click can, and a logpoint is a script.
  - match: { tool: [evaluate_script, drag, click_at, upload_file] }
    kind: once
    reversible: false
    context: { page: { <<: *page, optional: true } }
  - match: { tool: set_logpoints }
    kind: once
    reversible: args.logpoints == []
  - match: { tool: handle_dialog }
    kind: once
    reversible: args.action == 'dismiss'

  # With a path, a tool overwrites a file on the server's machine.
  - match:
      tool: '*'
      if: >-
        tool != 'upload_file' and (args.filePath or args.requestFilePath or args.responseFilePath or args.outputDirPath)
    kind: once
    reversible: false
  - match:
      tool: [take_*, get_network_request, performance_st*, screencast_start, lighthouse_audit]
      if: args.filePath or args.requestFilePath or args.responseFilePath or args.outputDirPath
    summary: >-
      Save to {{ args.filePath or args.requestFilePath or args.responseFilePath or args.outputDirPath }},
      over any file of that name
  - match: { tool: take_heapsnapshot }
    kind: once
    reversible: false
