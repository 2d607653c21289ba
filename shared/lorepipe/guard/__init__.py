"""Does a proposal revive something that was ruled out?"""
