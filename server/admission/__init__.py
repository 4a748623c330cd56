"""Who may use the service's memory and processor, and when. A request meets these in order:

transfer, pace, budget    its bytes as they arrive and leave: how many, how slowly, and the total held
headers                   what an uploaded picture will cost, found in a process that can be stopped
waiting_room              for a stored picture: a wait that holds nothing, and that identical requests share
pool                      the queue, and the threads that code pictures within a budget of memory
"""
