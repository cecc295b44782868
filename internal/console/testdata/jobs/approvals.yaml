name: approvals
triggers:
  - cron: "0 2 1 1 *"
steps:
  - name: approve
    read: {file: {path: events.jsonl}}
    process:
      - await: {key: account, into: approval}
    write: {file: {path: out/approved.jsonl}}
