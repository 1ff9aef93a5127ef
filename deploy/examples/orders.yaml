# Revenue by product, every two seconds, from ten seconds of generated orders.
#
#   weir run deploy/examples/orders.yaml
#   kubectl apply -f deploy/examples/orders.yaml    # the results are in the TaskManager's log
apiVersion: weir.dev/v1alpha1
kind: FlinkJob
metadata:
  name: orders
spec:
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: 2
  job:
    parallelism: 2
    upgradeMode: stateless  # it has no store; orders-s3.yaml keeps its state
    sql: |
      CREATE TABLE orders (
        product_id INT,
        amount DECIMAL(10, 2),
        product AS CASE product_id WHEN 1 THEN 'coffee' WHEN 2 THEN 'tea' ELSE 'cocoa' END,
        order_time TIMESTAMP(3),
        WATERMARK FOR order_time AS order_time - INTERVAL '0.5' SECOND
      ) WITH (
        'connector' = 'datagen',
        'rows-per-second' = '1000',
        'number-of-rows' = '10000',
        'fields.product_id.min' = '1',
        'fields.product_id.max' = '3',
        'fields.amount.min' = '2',
        'fields.amount.max' = '40'
      );

      CREATE TABLE revenue (
        window_end TIMESTAMP(3),
        product STRING,
        orders BIGINT,
        revenue DECIMAL(38, 2)
      ) WITH ('connector' = 'print');

      INSERT INTO revenue
      SELECT window_end, product, COUNT(*), SUM(amount)
      FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(order_time), INTERVAL '2' SECOND))
      GROUP BY window_start, window_end, product;
