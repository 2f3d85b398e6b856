import numpy as np

__golden__ = {"kernel": {"soft_clip": "soft_clip_golden"}}


def soft_clip_golden(x, limit=6.0, **kwargs):
    wide = x.astype(np.float64)
    return wide / (1 + np.abs(wide) / limit)
