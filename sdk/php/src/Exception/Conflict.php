<?php

declare(strict_types=1);

namespace Drover\Exception;

/** The job's state does not allow the call, or its id is in several queues. */
final class Conflict extends DroverException
{
}
