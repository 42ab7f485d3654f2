"""The API's messages, generated from proto/loadstone/v1."""
