"""What the eleven objects give off, in µmol/(m² s). Assumed."""

STRENGTH_SPREAD = 0.4
GAS_SPREAD = 0.3
ODOURS = {
    "orange": {"limonene": 0.1, "ethanol": 0.04},
    "towel": {"ethanol": 0.004, "acetone": 0.004},
    "stone": {"methane": 0.01},
    "can": {"ethanol": 0.01},
    "clothes": {"ammonia": 0.004, "acetone": 0.003},
    "carton": {"methanol": 0.002},
    "mug": {"acetone": 0.001},
    "mouse": {"ammonia": 0.1, "hydrogen_sulphide": 0.01},
    "hair": {"acetone": 0.003},
    "leg": {"ammonia": 0.005, "acetone": 0.003},
    "arm": {"ammonia": 0.01, "acetone": 0.006},
}
