"""The task of turning a screenshot into live HTML."""
