<?php

declare(strict_types=1);

namespace App\Jobs;

use Illuminate\Bus\Queueable;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Foundation\Bus\Dispatchable;
use Illuminate\Queue\InteractsWithQueue;

/** One of the application's jobs. It stays as it is. */
final class SendInvoice implements ShouldQueue
{
    use Dispatchable;
    use InteractsWithQueue;
    use Queueable;

    public int $backoff = 1;

    public function __construct(private readonly int $order)
    {
    }

    public function handle(): void
    {
        if ($this->attempts() === 1) {
            throw new \RuntimeException('the mail server is busy');
        }
        echo "sent the invoice of order {$this->order} on try {$this->attempts()}\n";
    }
}
