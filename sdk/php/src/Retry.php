<?php

declare(strict_types=1);

namespace Drover;

use Drover\Support\Runtime;

/** Thrown by a handler: the attempt has failed, and the next comes after `$in` seconds instead of the backoff. */
final class Retry extends \RuntimeException
{
    public readonly ?float $in;

    /** @param \Throwable|null $previous The cause, whose class and trace are recorded in place of this one's. */
    public function __construct(int|float|null $in = null, string $message = '', ?\Throwable $previous = null)
    {
        $this->in = $in === null ? null : Runtime::seconds("Retry's wait", $in);
        parent::__construct($message ?: $previous?->getMessage() ?? 'the handler asked for a retry', 0, $previous);
    }
}
