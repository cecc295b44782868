events:
  file: {path: events.jsonl}
  fields: {stream: account, position: seq, type: type, time: at}
projections:
  account:
    state: {balance: 0}
    on:
      Booked: {balance: state.balance + data.amount}
groups:
  overdrawn: {projection: account, include: state.balance < 0}
  deep: {parent: overdrawn, projection: account, include: state.balance < -100}
