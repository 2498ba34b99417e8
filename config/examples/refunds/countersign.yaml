# A support agent refunds payments. Amounts are in cents. The gateway checks the charge for itself.
servers:
  - { name: pay, base_url: '${PAY_URL}', headers: { Authorization: 'Bearer ${PAY_TOKEN}' }, pack: none }

agents:
  - { name: support-bot, token: '${SUPPORT_BOT_TOKEN}', owner: dev-1, env: prod }
approvers:
  - { name: dev-1, token: '${DEV_1_TOKEN}', roles: [support] }
  - { name: dev-2, token: '${DEV_2_TOKEN}', roles: [finance] }
  - { name: dev-3, token: '${DEV_3_TOKEN}', roles: [finance] }

tools:
  - { match: { server: pay, tool: [get_*, list_*] }, kind: read }
  - match: { server: pay, tool: refund }
    kind: once
    target: 'charge:{{ args.charge }}'
    effect_key: 'refund:{{ args.charge }}:{{ args.amount }}'
    summary: Refund {{ args.amount }} of the {{ context.balance }} left on {{ args.charge }}
    redact: [card_number]
    no_effect_if: "'No such charge' in result.text"
    context:
      balance:
        call: { tool: get_charge, args: { charge: '{{ args.charge }}' } }
        value: result.json.balance
        pin: true
    refuse:
      - { if: args.amount <= 0, reason: A refund is a positive amount }
      - { if: context.balance < args.amount, reason: More than is left on the charge }
    confirm:
      call: { tool: list_refunds, args: { charge: '{{ args.charge }}' } }
      happened: any(refund.amount == args.amount for refund in result.json)
      settle: 2m
    undo:
      call: { tool: cancel_refund, args: { id: '{{ result.json.id }}' } }
      within: 1h

policies:
  - id: reads
    match: { if: kind == 'read' }
    effect: allow
  - id: large-refunds
    match: { server: pay, tool: refund, if: args.amount > 50000 }
    effect: pending
    deny: args.amount > 1000000
    approvals: { roles: [finance], quorum: 2, expires: 4h }
  - id: refunds
    match: { server: pay, tool: refund }
    effect: allow
    require_approval_if: args.amount > 5000 or history.succeeded >= 2
    approvals: { roles: [support, finance] }
  - id: cancellations
    match: { server: pay, tool: cancel_refund }
    effect: pending
  - id: nothing-else
    match: {}
    effect: deny

budgets:
  - id: daily-refunds
    match: { server: pay, tool: refund }
    sum: args.amount
    limit: 200000
    per: 24h
    each: agent
    over: pending
