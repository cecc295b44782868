name: orders
params:
  input: {help: The file of orders}
  region: {enum: [north, south], default: north}
  least: {type: int, default: 1, help: The smallest quantity}
steps:
  - name: fetch
    exec: ["true"]
  - name: load
    read: {file: {path: "${params.input}"}}
    chunk: 50
    workers: 1
    max_failed: -1
    process:
      - use: slow
      - check: qty >= params.least
        message: quantity must be positive
      - set: {total: qty * price}
    write: {file: {path: "out/${run.id}.jsonl"}}
    totals: {revenue: sum(total)}
  - name: rates
    needs: [fetch]
    exec: ["true"]
  - name: announce
    needs: [load, rates]
    exec: ["true"]
