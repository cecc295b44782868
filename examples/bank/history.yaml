# Gives the bank its past. See fees.yaml.
name: history
steps:
  - name: load
    read:
      file: {path: examples/bank/history.csv, types: {time: time, amount: decimal}}
    write:
      events: {url: "sqlite:out/bank.db", stream: account, type: "${type}", time: time, data: "{amount: amount}"}
