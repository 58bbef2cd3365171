name: tidy deliveries
description: One of these steps damages the tracking codes. Select "checked", and ask which.
steps:
  - {name: deliveries, kind: source, table: samples.deliveries}
  - {name: dashed, kind: replace, columns: [tracking], search: " ", replacement: "-"}
  - {name: shortened, kind: substring, columns: [tracking], start: 1, length: 9}
  - {name: capitals, kind: case, columns: [tracking], to: upper}
  - name: checked
    kind: assert
    rules:
      - {id: tracked, description: The tracking code has six digits, kind: pattern, column: tracking, pattern: "[A-Z]+-[0-9]{6}"}
  - {name: saved, kind: save_mv, view: marts.deliveries, leave_out_failing: true}
