# Revenue by product and minute, written to S3 exactly once, with state that survives failures and upgrades.
# Put your own bucket in place of `weir`, and give the job its keys:
#
#   kubectl create secret generic s3-keys --from-literal AWS_ACCESS_KEY_ID=... \
#     --from-literal AWS_SECRET_ACCESS_KEY=... --from-literal AWS_ENDPOINT_URL=...  # no endpoint on AWS
apiVersion: weir.dev/v1alpha1
kind: FlinkJob
metadata:
  name: orders-s3
spec:
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: 2
    execution.checkpointing.interval: 10s
    execution.checkpointing.dir: s3://weir/checkpoints
  envFrom:
    - secretRef: {name: s3-keys}
  jobManager:
    resources: {requests: {cpu: 50m, memory: 64Mi}}
  taskManager:
    resources: {requests: {cpu: 250m}, limits: {memory: 1Gi}}
  job:
    parallelism: 4
    sql: |
      CREATE TABLE orders (
        product INT,
        amount DECIMAL(10, 2),
        order_time TIMESTAMP(3),
        WATERMARK FOR order_time AS order_time - INTERVAL '1' SECOND
      ) WITH (
        'connector' = 'datagen',
        'rows-per-second' = '1000',
        'fields.product.min' = '1',
        'fields.product.max' = '20',
        'fields.amount.min' = '2',
        'fields.amount.max' = '40'
      );

      CREATE TABLE revenue (
        window_start TIMESTAMP(3),
        product INT,
        revenue DECIMAL(38, 2)
      ) WITH ('connector' = 'filesystem', 'path' = 's3://weir/revenue', 'format' = 'json');

      INSERT INTO revenue
      SELECT window_start, product, SUM(amount)
      FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(order_time), INTERVAL '1' MINUTE))
      GROUP BY window_start, window_end, product;
