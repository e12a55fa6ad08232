# Any .npz with one array for each sensor, and perhaps `label`. With no rig, it is inferred.
# mm train arrays --data FILE.npz fusion.method=muse
fusion: {method: f2c}
