"""Speech emotion recognition that adapts to your recordings."""
