# What the teacher is asked about each statement that passed the rules. The statement is {0}.
# It comes last, so that the requests on a passage share everything before it.
judge:
  instruction: |-
    Check a claim against the passage above. The claim is supported if the passage says the same, in any words, even if the claim leaves details out. It is not supported if it mixes up names, figures, dates or causes, or states what the passage does not.

    Claim: {0}

    Is the claim supported? Reply Yes or No.
