"""The trial record, its store, the readers of public releases, and the simulator."""
