# What `make demo` does to the bundle `metaworld`.
phases:
  - {title: All three cameras, seconds: 5, at_least: 0.5}
  - {title: One camera unplugged, seconds: 5, at_least: 0.5, faults: {wrist: unplug}}
  - {title: Two cameras unplugged, seconds: 5, at_least: 0.5, faults: {wrist: unplug, left: unplug}}
  - title: All cameras unplugged
    seconds: 1
    faults: {wrist: unplug, left: unplug, right: unplug}
    expect: holds
  - {title: Cameras plugged back, seconds: 5, at_least: 0.5}
