"""The service's client. It starts fast, so it imports neither TVM nor the code that runs jobs."""
