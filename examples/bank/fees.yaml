# Charges a fee to each account that has not been in credit for 30 days, and waits until that is confirmed.
#
#   tranche run examples/bank/history.yaml
#   tranche group examples/bank/accounts.yaml overdrawn --as-of 2025-03-01
#   tranche run examples/bank/fees.yaml -p day=2025-03-01
#   tranche signal fees-2025-03-01 A-2 A-4 --data '{"letter": "sent"}'
#   tranche resume fees-2025-03-01
name: fees
params:
  day: {type: date}
run_id: fees-${params.day}
steps:
  - name: charge
    read:
      group: {file: examples/bank/accounts.yaml, name: delinquent, as_of: "${params.day}"}
    process:
      - events: {url: "sqlite:out/bank.db", stream: id, type: FeeCharged, data: "{amount: 25.00}"}
      - await: {key: id, timeout: 72h, into: confirmation}
    write:
      file: {path: "out/fees-${params.day}.jsonl"}
