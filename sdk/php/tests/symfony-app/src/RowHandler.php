<?php

namespace App;

use Symfony\Component\Messenger\Handler\Acknowledger;
use Symfony\Component\Messenger\Handler\BatchHandlerInterface;
use Symfony\Component\Messenger\Handler\BatchHandlerTrait;

class RowHandler implements BatchHandlerInterface
{
    use BatchHandlerTrait;

    public function __invoke(Row $row, ?Acknowledger $ack = null)
    {
        return $this->handle($row, $ack);
    }

    private function process(array $jobs): void
    {
        foreach ($jobs as [, $ack]) {
            ChoreHandler::note('row');
            $ack->ack();
        }
    }
}
