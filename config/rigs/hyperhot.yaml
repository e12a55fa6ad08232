# A shooting game that is seen by a camera, and heard by four receivers.
rate: 30
world: {name: hyperhot}
sensors:
  image: {kind: camera, size: [80, 80], pool: [4, 8], history: 2}
  sound:
    kind: microphone
    receivers: 4
    reading_rate: 44100
    window: 0.02374  # 1047 samples
    # The first, third and fifth harmonics of the game's four square waves.
    tones: [260.95, 329.10, 393.75, 464.21, 782.84, 987.31, 1181.25, 1392.63, 1304.73, 1645.52, 1968.75, 2321.05]
    history: 4
actions:
  ship: {kind: discrete, choices: [stop, left, right, shoot, shoot_left, shoot_right]}
