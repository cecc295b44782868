name: vat
steps:
  - name: tax
    read:
      file: {path: examples/own-stage/sales.csv, types: {net: decimal}}
    max_failed: 1
    process:
      - use: vat
    write:
      - file: {path: out/taxed.csv}
      - file: {path: out/untaxed.csv}
        accept: failed
    totals: {vat: sum(vat)}
