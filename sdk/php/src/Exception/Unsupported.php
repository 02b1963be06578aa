<?php

declare(strict_types=1);

namespace Drover\Exception;

/** This kind of client cannot make the call, such as reading a job through redis://. */
final class Unsupported extends DroverException
{
}
