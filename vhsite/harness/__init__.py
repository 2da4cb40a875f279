"""Plans and runs experiments for any task: the epoch loop, controllers, executors and evaluation."""
