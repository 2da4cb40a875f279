"""The task for trainers: episodes with a run's prompt, tools, gate and score, and the pages of finished rollouts."""
