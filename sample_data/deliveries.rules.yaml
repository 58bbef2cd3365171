# workbench check deliveries.csv --rules deliveries.rules.yaml --since deliveries_last_week.csv
key: [delivery_id]
rules:
  - {id: weight, description: A delivery weighs from 1 to 1000 kg, kind: range, column: weight_kg, min: 1, max: 1000}
  - id: liftable
    description: A box weighs at most 30 kg
    category: Accuracy
    column: weight_kg
    expression: weight_kg / boxes <= 30
    severity: warning
  - {id: left, description: It says where the delivery was left, kind: not_blank, columns: [left_at]}
waivers:
  - rule: weight
    row: {delivery_id: D2004, weight_kg: 1240}
    reason: A lathe, which really weighs that much.
    owner: goods in
  - rule: liftable
    row: {delivery_id: D2004, boxes: 1, weight_kg: 1240}
    reason: It came on a pallet, with a crane.
    owner: goods in
