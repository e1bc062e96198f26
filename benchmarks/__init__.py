"""Speed and memory, as ratios to other tools measured in the same run."""
