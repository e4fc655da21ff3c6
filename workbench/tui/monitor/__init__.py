"""One run: is it alive, is it learning, and when will it finish?"""
