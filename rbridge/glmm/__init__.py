"""Count mixed models: glmmTMB and its native twin."""
