from tally import Tally

from drover import Worker

tally, worker = Tally(), Worker()
worker.handle("count", tally.handle)
worker.run()
tally.report()
