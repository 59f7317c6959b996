"""For whoever keeps xbook running: run statistics, alerts, backup and restore."""
