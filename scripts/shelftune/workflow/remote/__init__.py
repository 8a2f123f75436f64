"""Running a GPU rule on a machine that is reached by SSH, and shares no disk."""
