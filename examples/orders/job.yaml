# Prices the orders in a CSV file, and writes them as JSON Lines.
name: orders
params:
  input: {default: examples/orders/orders.csv}
  out: {default: out/orders.jsonl}
steps:
  - name: load
    read:
      file:
        path: ${params.input}
        types: {order_id: int, qty: int, price: decimal, placed_at: time}
    max_failed: 10
    process:
      - filter: status != "CANCELLED"
      - check: qty > 0
        message: quantity must be positive
      - set:
          total: qty * price
          email: lower(email)
    write:
      file: {path: "${params.out}"}
