# A Sawyer arm in Metaworld, seen by three cameras.
rate: 40  # Metaworld runs at 80 Hz, so each action is applied twice
world: {name: metaworld, task: pick-place}
sensors:
  left: {kind: camera, size: [64, 64]}
  right: {kind: camera, size: [64, 64]}
  wrist: {kind: camera, size: [64, 64]}
  hand: {kind: vector, names: [x, y, z, opening], required: true}
actions:
  arm: {kind: twist, names: [x, y, z], low: [-1, -1, -1], high: [1, 1, 1]}  # 1 is 0.8 m/s
  gripper: {kind: gripper, names: [grip], low: [-1], high: [1]}  # -1 opens, 1 closes
