<?php

declare(strict_types=1);

namespace Drover\Protocol;

/** @internal A running job's line to whoever started it. */
interface Link
{
    /** @return bool False when nobody is listening any more. */
    public function send(string $frames): bool;

    public function cancelled(int $ref): bool;
}
