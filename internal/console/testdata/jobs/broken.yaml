name: broken
steps:
  - name: load
    read: {file: {path: events.jsonl}}
    chunks: 5
