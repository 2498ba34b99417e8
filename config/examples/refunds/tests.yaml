tests:
  - name: a small refund runs
    input: &refund
      agent: support-bot
      server: pay
      tool: refund
      args: { charge: ch_1, amount: 5000 }
      context: { balance: 2000000 }
    expect: allow
  - name: one cent more asks
    input: { <<: *refund, args: { charge: ch_1, amount: 5001 } }
    expect: pending
    policy_id: refunds
  - name: a third refund on one charge asks
    input: { <<: *refund, history: { succeeded: 2 } }
    expect: pending
  - name: a large refund goes to finance
    input: { <<: *refund, args: { charge: ch_1, amount: 50001 } }
    expect: pending
    policy_id: large-refunds
  - name: a huge refund is denied
    input: { <<: *refund, args: { charge: ch_1, amount: 1000001 } }
    expect: deny
    policy_id: large-refunds
  - name: more than is left is refused before anyone is asked
    input: { <<: *refund, context: { balance: 4999 } }
    expect: deny
    reason: More than is left
  - name: an amount given as text is denied
    input: { <<: *refund, args: { charge: ch_1, amount: '5000' } }
    expect: deny
    reason: could not be evaluated
  - name: charging is not this agent's job
    input: { agent: support-bot, server: pay, tool: charge, args: { amount: 100 } }
    expect: deny
    policy_id: nothing-else
