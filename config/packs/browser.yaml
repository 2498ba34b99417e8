# For Playwright's server, @playwright/mcp.
name: browser
servers: [Playwright]
# The handshake gives Playwright's version.
versions: [1.66.*]

tools:
  # "Next" is often the same call twice. A repeat runs, and a call whose reply was lost still blocks its twin.
  - match: { tool: browser_* }
    window: 0s
    no_effect_if: matches(result.text, r'^### Error\nError. Ref \w+ not found')

  - match:
      tool:
        - browser_snapshot
        - browser_find
        - browser_take_screenshot
        - browser_console_messages
        - browser_network_request
        - browser_network_requests
        - browser_wait_for
    kind: read
  - match: { tool: browser_tabs, if: args.action == 'list' }
    kind: read

  # Looking around, and filling in what has not been sent yet.
  - match:
      tool:
        - browser_navigate_back
        - browser_hover
        - browser_resize
        - browser_emulate_media
        - browser_mouse_move_xy
        - browser_mouse_wheel
        - browser_fill_form
        - browser_select_option
        - browser_close
    kind: once
    reversible: true
  - match: { tool: browser_navigate }
    kind: idempotent
    reversible: &web_address args.url == None or matches(args.url, '(?i)^(https?://|about:blank$)')
  - match: { tool: browser_tabs, if: args.action != 'list' }
    kind: once
    reversible: *web_address

  # The model writes `element`, so it proves nothing. The page says what a ref is. The snapshot must be a full
  # one, since a targeted one would replace the server's table of refs.
  - match: { tool: browser_click }
    kind: once
    summary: Click {{ context.label }} on {{ context.page }}
    context:
      page: &page
        call: &snapshot { tool: browser_snapshot }
        value: capture(result.text, '(?m)^- Page URL. (.*)')
        pin: true
      # The ref's role and name. The pattern starts at the line's start, so a page's text cannot pose as a ref.
      label:
        call: *snapshot
        value: >-
          capture(result.text,
          r'''(?m)^ *- '?(\w+(?: "(?:[^"\\\n]|\\.)*")?)(?: \[[^\]\n]*\])* \[ref='''
          + re_escape(args.target) + r'\]')
      # The ref's line and all that is under it, less its focus: a button's text may be in its children.
      element:
        call: *snapshot
        pin: true
        value: >-
          strip(join('', list(
          (line + capture(split(result.text, '\n' + line)[1], r'^(?:\n' + capture(line, '^ *') + ' .*)*'))
          .replace(' [ref=' + args.target + ']', '').replace(' [active]', '').replace(' [cursor=pointer]', '')
          for line in [capture(result.text,
          r'''(?m)^ *- '?\w+(?: "(?:[^"\\\n]|\\.)*")?(?: \[[^\]\n]*\])* \[ref='''
          + re_escape(args.target) + r'\].*')] if line != None)))
    refuse:
      - if: context.label == None
        reason: The target is not a ref on the page as it is now. Take a browser_snapshot, and click a ref from it
    # A button runs only if its whole label is known to be harmless. A field, a tab or a link with an address
    # runs unless its words say otherwise. All else asks.
    reversible: >-
      matches(context.element, r'(?i)^- (button|link|menuitem) "[^\pL\pN]*(next|previous|prev|back|go back|close|dismiss|'
      + r'search|menu|open menu|more|(show|load|read|see|view) (more|less|all|details)|expand|collapse|'
      + r'(next|previous) page|page \d+|sort|filters?)[^\pL\pN]*"( \[\w+\])*(:\n *- /url: \S+)?$')
      and not matches(context.element, r'(?i)/url: .*(pay|buy|order|checkout|delete|remove|confirm)')
      or (matches(context.element, r'^- .?(textbox|searchbox|combobox|spinbutton|tab|checkbox|radio) ')
      or matches(context.element, r'^- .?link "') and matches(context.element, r'(?m)^ *- /url: (https?://|[./?]|[\w-]+([./?]|$))'))
      and not matches(context.element, r'(?i)(^|[^a-z])(pay|buy|purchase|order|check.?out|subscribe|unsubscribe|donate|'
      + r'transfer|book|send|submit|post|publish|confirm|accept|agree|approve|merge|deploy|delete|remove|destroy|'
      + r'cancel|revoke|reset|(sign|log).?(out|up))([^a-z]|$)')

  # Enter, Space and a script can do all that a click can, so they must not be a way round it.
  - match: { tool: browser_type }
    kind: once
    reversible: not args.submit and not args.slowly
  - match: { tool: browser_press_key }
    kind: once
    reversible: >-
      matches(args.key, '^(Shift\\+)?(Tab|Escape|Backspace|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))$')
    summary: Press {{ args.key }} in {{ context.focus }} on {{ context.page }}
    context:
      page: *page
      focus:
        call: *snapshot
        value: >-
          capture(result.text, r'''(?m)^ *- '?(\w+(?: "(?:[^"\\\n]|\\.)*")?)(?: \[[^\]\n]*\])* \[active\]''')
        pin: true
  - match: { tool: browser_type, if: args.submit or args.slowly }
    summary: "Type{{ args.submit and ' and submit' or '' }} on {{ context.page }}"
    context: { page: *page }
  - match:
      tool:
        - browser_evaluate
        - browser_run_code*
        - browser_drag
        - browser_drop
        - browser_mouse_click_xy
        - browser_mouse_drag_xy
        - browser_mouse_down
        - browser_mouse_up
    kind: once
    reversible: false
    context: { page: { <<: *page, optional: true } }

  # No snapshot can be taken while a dialog or a file chooser is open.
  - match: { tool: browser_handle_dialog }
    kind: once
    reversible: args.accept == False
  - match: { tool: browser_file_upload }
    kind: once
    reversible: not args.paths

  # With `filename`, a tool that calls itself read-only overwrites a file on the server's machine.
  - match: { tool: browser_*, if: args.filename != None }
    kind: once
    reversible: false
  - match: { tool: [browser_take_screenshot, browser_pdf_save], if: args.filename != None }
    summary: Save the page as {{ args.filename }}, over any file of that name
