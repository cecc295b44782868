# Run by: go run ./examples/bikes -nats
name: shipment
params:
  bikes: {type: int, help: how many bikes it has}
  parallel: {type: int, default: 4}
triggers:
  - nats: {url: "${env.NATS_URL}", subject: jobs.shipment, reply: finished}
  - signal:
      nats: {url: "${env.NATS_URL}", subject: bikes.registered}
      id: headers["Tranche-Batch-Id"]
      key: data.bike_id
steps:
  - name: register
    read:
      sql:
        url: "sqlite:${env.BIKES_DB}"
        query: with recursive n(i) as (select 1 union all select i + 1 from n where i < :bikes) select :shipment || '-bike-' || i as bike_id from n
        args: {bikes: params.bikes, shipment: run.id}
    process:
      - nats: {url: "${env.NATS_URL}", subject: bikes.register, request: true, concurrency: "${params.parallel}"}
      - await: {key: bike_id, timeout: 1h}
  - name: release
    nats: {url: "${env.NATS_URL}", subject: shipments.released, body: "{shipment: run.id}"}
