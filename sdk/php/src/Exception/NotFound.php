<?php

declare(strict_types=1);

namespace Drover\Exception;

/** No such job or batch is kept. */
final class NotFound extends DroverException
{
}
