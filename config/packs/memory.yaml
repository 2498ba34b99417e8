# For the knowledge graph of @modelcontextprotocol/server-memory. It skips what it already holds, so a repeat is safe.
name: memory
servers: [memory-server]
versions: [0.6.*]

tools:
  - match: { tool: [read_graph, search_nodes, open_nodes] }
    kind: read

  - match:
      {
        tool:
          [
            create_entities,
            create_relations,
            add_observations,
            delete_entities,
            delete_observations,
            delete_relations,
          ],
      }
    kind: idempotent
    no_effect_if: matches(result.text, '^(Entity with name .* not found|MCP error -32602. Input validation)')

  # A result lists what was new, so an undo takes away nothing that was there before.
  - match: { tool: create_entities }
    reversible: true
    context:
      nodes:
        call: { tool: open_nodes, args: { names: '{{ list(entity.name for entity in args.entities) }}' } }
        value: sha256(result.text)
        pin: true
    undo:
      call:
        tool: delete_entities
        args: { entityNames: '{{ list(entity.name for entity in result.structured.entities) }}' }
  - match: { tool: create_relations }
    reversible: true
    undo: { call: { tool: delete_relations, args: { relations: '{{ result.structured.relations }}' } } }
  - match: { tool: add_observations }
    reversible: true
    undo:
      if: len(args.observations) == 1
      call:
        tool: delete_observations
        args:
          deletions:
            - entityName: '{{ args.observations[0].entityName }}'
              observations: '{{ result.structured.results[0].addedObservations }}'

  # These run where one call can put back all that they take.
  - match: { tool: delete_relations }
    context:
      lost:
        call:
          tool: open_nodes
          args:
            names: "{{ list(r['from'] for r in args.relations) + list(r.to for r in args.relations) }}"
        value: >-
          list(held for held in result.json.relations if any(
          [r['from'], r.to, r.relationType] == [held['from'], held.to, held.relationType] for r in args.relations))
        pin: true
    undo: { call: { tool: create_relations, args: { relations: '{{ context.lost }}' } } }
  - match: { tool: delete_observations }
    summary: Forget observations of {{ join(', ', list(each.entityName for each in args.deletions)) }}
  - match: { tool: delete_observations, if: 'len(args.deletions or []) == 1' }
    context:
      lost:
        call: { tool: open_nodes, args: { names: ['{{ args.deletions[0].entityName }}'] } }
        value: >-
          list(text for text in result.json.entities[0].observations or [] if text in args.deletions[0].observations)
        pin: true
    undo:
      call:
        tool: add_observations
        args:
          observations: [{ entityName: '{{ args.deletions[0].entityName }}', contents: '{{ context.lost }}' }]

  - match: { tool: delete_entities }
    reversible: false
    summary: >-
      Forget {{ join(', ', args.entityNames) }}, with
      {{ sum(len(entity.observations) for entity in context.lost.entities) }} observation(s) and all relations
    context:
      lost:
        call: { tool: open_nodes, args: { names: '{{ args.entityNames }}' } }
        value: result.json
        pin: true
