# mm train examples/arrays/digits.yaml, after: python examples/arrays/digits.py DATA runs/data
rig: {sensors: {sound: {reading_rate: 8000}}}
data: {path: ../../runs/data/digits-train.npz, test: ../../runs/data/digits-test.npz}
