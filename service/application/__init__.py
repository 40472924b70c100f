"""The use cases, through which every interface reaches storage. Each takes a `context.Context`."""
