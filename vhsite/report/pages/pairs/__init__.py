"""The pages that set two results side by side: the comparison of two conditions, and blind votes."""
