# For mcp-server-kubernetes, which runs kubectl and helm.
name: kubernetes
servers: [kubernetes]
versions: [4.1.*]

tools:
  - match: { tool: [kubectl_get, kubectl_describe, kubectl_logs, explain_resource, list_api_resources, ping] }
    kind: read
  - match: { tool: [kubectl_reconnect, stop_port_forward] }
    kind: idempotent
    reversible: true

  # It calls itself read-only, yet `set` rewrites the kubeconfig, which the user's own terminal follows too.
  - match: { tool: kubectl_context }
    kind: idempotent
    reversible: false
    summary: Make {{ args.name }} the current context, for every program that uses this kubeconfig
  - match: { tool: kubectl_context, if: "args.operation in ['list', 'get']" }
    kind: read

  # A cluster moves on by itself, so a repeat is asked about again. An approval is for one context: its name is
  # sent with the call, and its cluster and namespace must still be the same.
  - match:
      tool:
        - kubectl_apply
        - kubectl_create
        - kubectl_delete
        - kubectl_patch
        - kubectl_scale
        - kubectl_rollout
        - kubectl_generic
        - exec_in_pod
        - '*_helm_chart'
    <<: &write { kind: once, window: 0s, reversible: false }
    context:
      context:
        call: &contexts { tool: kubectl_context, args: { operation: list } }
        value: args.context or list(each.name for each in result.json.contexts if each.isCurrent)[0]
        pin: true
        send_as: context
      cluster: &cluster
        call: *contexts
        value: list(each.cluster for each in result.json.contexts if each.name == context.context)[0]
        pin: true
      # Most tools fall back on "default". These two fall back on the context's, and one ignores its argument.
      namespace:
        call: *contexts
        value: >-
          args.allNamespaces and 'all namespaces'
          or (tool != 'kubectl_delete' or args.resourceType) and args.namespace
          or (tool == 'kubectl_generic' or tool == 'kubectl_delete' and not args.resourceType)
          and list(each.namespace for each in result.json.contexts if each.name == context.context)[0]
          or 'default'
        pin: true
    summary: >-
      {{ join(' ', list(str(word) for word in
      [tool != 'kubectl_generic' and replace(replace(tool, 'kubectl_', ''), '_', ' '),
      tool == 'kubectl_generic' and args.command, args.subCommand, args.resourceType, args.name, args.labelSelector,
      args.filename, args.manifest and 'a manifest', tool == 'kubectl_scale' and 'to ' + str(args.replicas),
      args.flags, args.args] if word)) }}
      in {{ context.namespace }} on {{ context.context or "the server's own cluster" }}
  # These take no context, and ignore one that is given.
  - match: { tool: [node_management, port_forward, cleanup] }
    <<: *write
    context:
      context:
        call: *contexts
        value: list(each.name for each in result.json.contexts if each.isCurrent)[0]
        pin: true
      cluster: *cluster
      namespace:
        call: *contexts
        value: args.namespace or list(each.namespace for each in result.json.contexts if each.isCurrent)[0]
        pin: true
    summary: >-
      {{ args.operation or replace(tool, '_', ' ') }} {{ args.nodeName or args.resourceName or 'all that it made' }}
      on {{ context.context or "the server's own cluster" }}

  # The server reports each failure of kubectl in a way that leaves the outcome unknown. These are safe to send again.
  - match: { tool: [kubectl_apply, kubectl_scale] }
    kind: idempotent
  - match: { tool: kubectl_patch, if: args.patchType != 'json' }
    kind: idempotent
  - match: { tool: kubectl_scale }
    error_if: result.json.success == False
  - match: { tool: kubectl_delete }
    no_effect_if: >-
      result.json.status == 'not_found' and args.name and not args.manifest and not args.filename
      and ',' not in args.resourceType

  # A second undo goes back to the version that was just taken out.
  - match: { tool: kubectl_rollout, if: args.subCommand == 'undo' }
    window: until_changed
    context:
      revisions:
        call:
          tool: kubectl_rollout
          args:
            subCommand: history
            resourceType: '{{ args.resourceType }}'
            name: '{{ args.name }}'
            namespace: '{{ args.namespace }}'
            context: '{{ context.context }}'
        pin: true

  - match: { tool: kubectl_rollout, if: "args.subCommand in ['status', 'history']" }
    kind: read
  - match: { tool: [kubectl_apply, kubectl_create, kubectl_patch], if: args.dryRun == True }
    kind: read
  # Other flags can name another server or a file to write.
  - match:
      tool: kubectl_generic
      if: >-
        (args.command in ['get', 'describe', 'logs', 'top', 'events', 'explain', 'version', 'api-resources', 'api-versions']
        or [args.command, args.subCommand] in [['auth', 'can-i'], ['auth', 'whoami'], ['rollout', 'status'],
        ['rollout', 'history'], ['config', 'current-context'], ['config', 'get-contexts']])
        and all(matches(word, '^([^-]|-[Aclno]$|-o=?(json|yaml|wide|name)$|--(all-namespaces|namespace|selector|'
        + 'field-selector|output|sort-by|show-labels|no-headers|containers?|all-containers|tail|since|previous|'
        + 'timestamps|for|types|list|recursive|client)(=|$))')
        for word in list('--' + flag for flag in args.flags or []) + (args.args or []))
    kind: read
