# A pendulum that is seen by a camera, and heard by three receivers.
rate: 20
world: {name: pendulum}
sensors:
  image: {kind: camera, size: [60, 60], pool: [5, 5], history: 2}
  sound:
    kind: vector
    names: [left_hertz, left_amplitude, right_hertz, right_amplitude, top_hertz, top_amplitude]
    history: 2
actions:
  torque: {kind: continuous, names: [torque], low: [-1], high: [1]}  # as the published agents had
