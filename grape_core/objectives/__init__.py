"""From outcome columns to one number to minimize: targets, limits and several objectives."""
