name: clean orders
description: Mends what it can, checks the rest, and keeps the bad orders apart.
parameters: {largest: 5000}
steps:
  - {name: customers, kind: source, table: samples.customers}
  - {name: orders, kind: source, table: samples.orders}
  - {name: tidied, kind: case, columns: [status, channel], to: lower}
  - name: checked
    kind: assert
    rules:
      - {id: once, kind: unique, columns: [order_id]}
      - {id: known, kind: exists, columns: [customer_id], table: customers, blanks: fail}
      - {id: positive, expression: quantity > 0, message: "{quantity} is no quantity to order"}
      - {id: modest, expression: "total <= ${largest}", severity: warning}
  - name: good
    kind: save_mv
    view: marts.good_orders
    leave_out_failing: true
    failing_to: marts.bad_orders
  - name: totals
    kind: aggregate
    group_by: [channel]
    aggregates: {orders: count(*), revenue: sum(total)}
  - {name: saved, kind: save_mv, view: marts.revenue}
