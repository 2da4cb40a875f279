"""Does a model still understand text that is packed densely into images?"""
