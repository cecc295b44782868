events:
  sql: {url: "sqlite:out/bank.db", table: tranche_events}
  fields: {stream: stream, position: position, type: type, time: time, data: data, offset: offset}
projections:
  account:
    state: {balance: 0, red_since: null}
    on:
      Deposited:
        balance: state.balance + data.amount
        red_since: "state.balance < 0 ? state.red_since : nil"
      Withdrawn: &debit
        balance: state.balance - data.amount
        red_since: "state.balance < 0 ? (state.red_since ?? event.time) : nil"
      FeeCharged: *debit
groups:
  overdrawn: {projection: account, include: state.balance < 0}
  delinquent: {parent: overdrawn, projection: account, include: 'as_of - state.red_since > duration("720h")'}
