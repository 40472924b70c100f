"""The service: interfaces call use cases, which call the storage and the workers; workers call grape_core."""
