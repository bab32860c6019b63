# One key for each environment. The recipients below are examples, whose keys were thrown away: put in your own.
creation_rules:
  - path_regex: /dev\.sops\.yaml$
    age: age1ztz445z2g2q6mulzf32aqzanaa9ptnpgauzmraeefkqth0eztqdq43h3qk
  - path_regex: /staging\.sops\.yaml$
    age: age17r2wgzaxvrh48lu4mff09fduen8lz3gdql74s56qt7c805v9pdusva56z9
  - path_regex: /production\.sops\.yaml$
    age: age1qxfhj34555zv7xzv7wavz62v0d8xym53z3p5y5rz4y2eku8jsemqfvfnkt
