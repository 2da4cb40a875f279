"""Each provider's wire format, spoken through its own SDK. An SDK is imported when it is first called."""
