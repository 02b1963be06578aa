<?php

declare(strict_types=1);

namespace Drover\Exception;

/** The token is missing or wrong, or does not allow the call. */
final class Unauthorized extends DroverException
{
}
